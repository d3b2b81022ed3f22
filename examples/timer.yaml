language: en
intents:
  StartTimer:
    data:
      - sentences:
          - "(set|start) [a|the] timer for <duration>"
          - "(set|start) a {1..120:minutes} minute timer"
  CancelTimer:
    data:
      - sentences:
          - "(cancel|stop) [the] timer"
expansion_rules:
  duration: "(<minutes> [[and] <seconds>]|<seconds>)"
  minutes: "{1..120:minutes} minute[s]"
  seconds: "{1..90:seconds} second[s]"
skip_words:
  - please
