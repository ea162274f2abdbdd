# @package _global_
model:
  method:
    template: "{mask}满意。{text}"
    words: ["1:很", "0:不"]
