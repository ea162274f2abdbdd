# Every step, as textbooks advise. Emoji and stop words carry meaning, so test it against none.
defaults: [web, _self_]

emoji: remove
simplified: true
stop_words: true
