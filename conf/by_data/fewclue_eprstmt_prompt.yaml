# @package _global_
model:
  method:
    template: "{mask}满意。{text}"
    words: ["Positive:很", "Negative:不"]
