name: Bug report
description: A wrong answer, a crash, or a device that is refused or slow
body:
  - type: textarea
    id: what
    attributes:
      label: What happened
      description: The command or the code, what it printed, and what you expected.
    validations:
      required: true
  - type: textarea
    id: doctor
    attributes:
      label: The report of pumice-doctor
      description: >
        Run `pumice-doctor` and paste what it prints. It names your hardware and its driver, and no user, machine or file.
        If it crashes or hangs, paste its last line.
      render: text
    validations:
      required: true
  - type: textarea
    id: cpu
    attributes:
      label: Other devices
      description: If it ran on a GPU, does it also happen with `--tier portable`, and with `--device cpu`?
