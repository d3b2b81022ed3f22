language: en
intents:
  HassTurnOn:
    data:
      - sentences:
          - "(turn|switch) on [the] {name}"
          - "(turn|switch) [the] {name} on"
  HassTurnOff:
    data:
      - sentences:
          - "(turn|switch) off [the] {name}"
          - "(turn|switch) [the] {name} off"
lists:
  name:
    values:
      - kitchen light
      - bedroom light
      - desk lamp
      - ceiling fan
      - coffee maker
      - heater
