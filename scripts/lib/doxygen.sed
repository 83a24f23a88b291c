# The comment under "#pragma once" describes the file.
1s|^#pragma once$|/// \\file|
2s|^$|///|
3,/^#include/s|^// |/// |
# Tokens such as <s> and <od> are text, and no HTML.
/\/\/\//s|([ "])<(/?[a-z_/.]+)>|\1\\<\2\\>|g
