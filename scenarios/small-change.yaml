# A 4 KB change on a model whose cache starts at 4,096 tokens: the guard fails, and says why.
diff: cases/session-tokens/change.diff
model: claude-opus-4-6
