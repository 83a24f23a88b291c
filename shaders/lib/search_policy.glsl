// The rules on logits of ops::select_tokens, for one chunk of one row. Include this after search.comp's parameters.

vec4 rules[SEARCH_RULE_COUNT / 4];

void load_rules(uint slot) {
  UNROLL for (uint i = 0; i < SEARCH_RULE_COUNT; ++i) {
    rules[i / 4][i % 4] = load1(p.rules, TYPE_F32, slot * SEARCH_RULE_COUNT + i);
  }
}

float real_rule(uint index) { return rules[index / 4][index % 4]; }
int rule(uint index) { return int(real_rule(index)); }
bool has_beams() { return BEAMS > 1 && real_rule(RULE_BEAMS) > 1; }
bool has_penalty() { return real_rule(RULE_PENALTY) != 1; }
bool samples() { return SAMPLING && real_rule(RULE_TEMPERATURE) > 0; }

int text_at(uint row, int index) {
  const int chosen = load_int(p.tokens, row * p.capacity + max(index - 1, 0));
  return index == 0 ? rule(RULE_START) : chosen;
}

// Two sets of the chunk's tokens, a bit for each.
const uint BANNED = 0, SEEN = CHUNK / 32;
shared uint marks[2 * CHUNK / 32];

void mark(uint set, int token, uint first_token) {
  const uint place = uint(token) - first_token;
  if (token < 0 || place >= CHUNK) return;
  atomicOr(marks[set + place / 32], 1u << (place % 32), gl_ScopeWorkgroup, gl_StorageSemanticsNone, gl_SemanticsRelaxed);
}

bool is_marked(uint set, uint place) { return ((marks[set + place / 32] >> (place % 32)) & 1) != 0; }

void ban_ngrams(uint row, int position, uint first_token) {
  const int size = rule(RULE_NGRAM);
  for (int start = int(thread_index()); size > 0 && start + size - 1 <= position; start += int(THREADS)) {
    const int token = text_at(row, start + size - 1);
    bool repeats = true;
    for (int i = 0; i < size - 1; ++i) {
      if (text_at(row, start + i) != text_at(row, position - size + 2 + i)) repeats = false;
    }
    if (repeats) mark(BANNED, token, first_token);
  }
}

void ban_bad_words(uint row, int position, uint first_token) {
  for (uint word = thread_index(); word < min(uint(rule(RULE_BAD_WORDS)), BAD_WORDS); word += THREADS) {
    const uint start = (row / BEAMS * BAD_WORDS + word) * BAD_WORD_LENGTH;
    bool completes = true;
    for (int back = 1; back < BAD_WORD_LENGTH; ++back) {
      const int needed = load_int(p.bad_words, start + back), found = text_at(row, position + 1 - back);
      if (needed >= 0 && (back > position || found != needed)) completes = false;
    }
    if (completes) mark(BANNED, load_int(p.bad_words, start), first_token);
  }
}

void ban_suppressed(uint slot, int position, uint first_token) {
  const uint flags = SUPPRESS_ALWAYS | (position == rule(RULE_BEGIN) ? SUPPRESS_AT_BEGIN : 0);
  const uint end = rule(RULE_SUPPRESSES) != 0 ? min(first_token + CHUNK, VOCABULARY) : 0;
  for (uint token = first_token + thread_index(); token < end; token += THREADS) {
    if ((uint(Bytes(p.suppressed).v[slot * VOCABULARY + token]) & flags) != 0) mark(BANNED, int(token), first_token);
  }
}

// It reads no logits, so in a relay it runs before they exist. A barrier must follow.
void mark_tokens(uint row, int position, uint first_token) {
  for (uint i = thread_index(); i < 2 * CHUNK / 32; i += THREADS) marks[i] = 0;
  barrier();
  ban_ngrams(row, position, first_token);
  ban_bad_words(row, position, first_token);
  ban_suppressed(row / BEAMS, position, first_token);
  if (thread_index() == 0 && position < rule(RULE_MIN_STEPS)) mark(BANNED, rule(RULE_END), first_token);
  for (int i = int(thread_index()); has_penalty() && i <= position; i += int(THREADS)) {
    mark(SEEN, text_at(row, i), first_token);
  }
}

float logit_of(uint row, uint token) { return load1(p.logits, TYPE_F32, row * VOCABULARY + token); }

// With beams the penalty scales log-probabilities, so each chunk needs the whole row's sum before it can rank.
float row_log_sum_exp(uint row) {
  float top = LOWEST, total = 0;
  for (uint token = thread_index(); token < VOCABULARY; token += THREADS) top = max(top, logit_of(row, token));
  top = team_max(top, THREADS);
  for (uint token = thread_index(); token < VOCABULARY; token += THREADS) total += exp(logit_of(row, token) - top);
  return top + log(team_sum(total, THREADS));
}

// Of the logits of the tokens at i * THREADS + thread_index() in the chunk.
float logits[PER_THREAD];

void adjust_logits(uint row) {
  if (has_penalty()) {
    const float penalty = real_rule(RULE_PENALTY), log_sum_exp = has_beams() ? row_log_sum_exp(row) : 0;
    UNROLL for (uint i = 0; i < PER_THREAD; ++i) {
      const float x = logits[i], lowered = x * penalty, raised = x / penalty, shifted = log_sum_exp + (x - log_sum_exp) * penalty;
      logits[i] = mix(x, mix(mix(raised, lowered, x < 0), shifted, has_beams()), is_marked(SEEN, i * THREADS + thread_index()));
    }
  }
  UNROLL for (uint i = 0; i < PER_THREAD; ++i) {
    if (is_marked(BANNED, i * THREADS + thread_index())) logits[i] = -INFINITY;
  }
}
