# Example alert rules. Change the waits and limits to suit your lab.
groups:
  - name: feedaudit
    rules:
      - alert: PhoneNeedsAPerson
        expr: feedaudit_phone_needs_person == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Phone {{ $labels.serial }} in lab {{ $labels.lab }} needs a person: {{ $labels.cause }}."

      - alert: RunLost
        expr: feedaudit_run_state{state=~"interrupted|unresponsive|unreadable"} == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "The run {{ $labels.run }} is {{ $labels.state }}. Videos may be playing."

      - alert: LabCannotGoOn
        expr: feedaudit_lab_waiting{reason=~"disk|slow|slow_reading"} == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Lab {{ $labels.lab }} of {{ $labels.run }} is parked: {{ $labels.reason }}."

      - alert: ConsoleDown
        expr: up{job="feedaudit"} == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "The console does not answer, so no other rule can fire. The runs may be fine."

      - alert: DiskNearlyFull
        expr: feedaudit_disk_free_bytes < 2e9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.run }} has {{ $value | humanize }}B left."

      - alert: ScoresAreLate
        expr: >-
          sum by (run) (delta(feedaudit_late_steps[30m]))
          > 0.05 * sum by (run) (delta(feedaudit_lab_steps[30m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the steps of {{ $labels.run }} are scored too late to act on."

      - alert: PhoneIsHot
        expr: feedaudit_phone_battery_celsius >= 40
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Phone {{ $labels.serial }} in lab {{ $labels.lab }} is at {{ $value }} °C."
