# @package _global_
defaults: [waimai_prompt]
