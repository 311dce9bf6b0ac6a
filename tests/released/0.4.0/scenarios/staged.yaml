model: claude-sonnet-5-6
today: cache/parallel
stages:
  review:
    roles: {security: , tests: }
    assume: {preamble_tokens: 12000, turns: [2, 3, 4], tokens_per_turn: 2500}
  verify: {brief: Confirm or reject this finding., each: finding, model: claude-haiku-5-5}
  merge: {brief: Write one review., reads: [verify]}
routes:
  - {paths: ["auth/"], roles: [security]}
