# Fitted to a made-up log: 248 agents in 62 reviews. At current rates in price book 2027-01-02.2, a
# review cost $1.53 on average (95% interval: $1.45 to $1.62). This scenario was tuned to that, and
# simulates $1.53.

# A range is [low, mid, high]: the 95% interval of the mean, which narrows as the log grows. Long
# conversations cost far more than short ones, so turns and growth are those that keep the mean cost,
# and not the typical agent's.
# A log holds no text, so the briefs are placeholders and every stage reads the diff. Effort, speeds,
# routes and reviews_per_change are not measured. If you change a size, take it out of `measured`;
# leave preamble_tokens in for as long as it holds a diff.
model: "claude-opus-5-6"
today: naive/parallel
assume:
  measured_in: "a made-up log"
stages:
  review:
    roles:
      # From 62 agents, 1 a review.
      "tests":
        brief: Review this change.
        model: "claude-sonnet-5-6"
        cache_turns: false
        assume:
          preamble_tokens: [15437, 16855, 18273]         # with its diff; first prompts averaged 17,325
          turns: 6                                       # the mean agent took 6.2
          tokens_per_turn: [3164, 3639, 4114]            # the mean turn added 2,916
          review_output_tokens: [2191, 2407, 2624]       # the mean agent wrote 2,408
          hit_rate: 0.9962                               # 0% of prompt tokens were read from the cache
          turn_sizes: [1062, 1859, 2628, 3441, 5094, 7334, 10895, 23699]
          measured: [preamble_tokens, turns, tokens_per_turn, review_output_tokens, hit_rate]
      # From 62 agents, 1 a review.
      "docs":
        brief: Review this change.
        model: "claude-sonnet-5-6"
        assume:
          preamble_tokens: [15437, 16855, 18273]         # with its diff; first prompts averaged 17,325
          turns: 6                                       # the mean agent took 5.8
          tokens_per_turn: [2401, 2688, 2975]            # the mean turn added 2,893
          review_output_tokens: [1960, 2167, 2374]       # the mean agent wrote 2,167
          hit_rate: [0.9796, 0.9962, 1]                  # 78% of prompt tokens were read from the cache
          turn_sizes: [1063, 1804, 2540, 3453, 4476, 5984, 9573, 14942]
          measured: [preamble_tokens, turns, tokens_per_turn, review_output_tokens, hit_rate]
      # From 62 agents, 1 a review.
      "lead":
        brief: Review this change.
        assume:
          preamble_tokens: [24424, 25855, 27286]         # with its diff; first prompts averaged 26,325
          turns: 10                                      # the mean agent took 10.0
          tokens_per_turn: [2438, 2713, 2987]            # the mean turn added 2,818
          review_output_tokens: [3553, 3748, 3944]       # the mean agent wrote 3,749
          hit_rate: [0.6865, 0.7099, 0.7333]             # 62% of prompt tokens were read from the cache
          cached_prefix_tokens: 18000                    # with a breakpoint after them
          warm_share: 0.081                              # of reviews found those cached already
          turn_sizes: [1003, 1732, 2482, 3268, 4417, 5822, 8112, 15265]
          measured: [preamble_tokens, turns, tokens_per_turn, review_output_tokens, hit_rate]
      # From 62 agents, 1 a review.
      "security":
        brief: Review this change.
        assume:
          preamble_tokens: [15438, 16856, 18274]         # with its diff; first prompts averaged 17,325
          turns: 6                                       # the mean agent took 6.0
          tokens_per_turn: [2431, 2673, 2915]            # the mean turn added 2,627
          review_output_tokens: [2247, 2502, 2757]       # the mean agent wrote 2,503
          hit_rate: [0.9847, 1, 1]                       # 79% of prompt tokens were read from the cache
          turn_sizes: [1006, 1808, 2365, 2983, 3696, 4686, 6430, 10123]
          measured: [preamble_tokens, turns, tokens_per_turn, review_output_tokens, hit_rate]
