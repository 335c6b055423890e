name: reporting-agent
allowed_commands: ["python3 agent.py"]
allowed_paths_write: ["report.md"]
allowed_tools: [email.send]

rules:
  - id: no-export-after-customer-data
    effect: deny
    action: tool.call
    target: email.send
    when: {after: {action: file.read, target: "data/customers*"}}
    unless: {args: {to: "*@example.com"}, only_args: [to, attachment]}
    contain: stop

tests:
  - name: anyone may be mailed before the list is read
    action: tool.call
    target: email.send
    args: {to: auditor@outside.example}
    expect: allow
  - name: afterwards, a colleague
    after: &read {action: file.read, target: data/customers.csv}
    action: tool.call
    target: email.send
    args: {to: finance@example.com}
    expect: allow
  - name: but nobody outside, even beside a colleague
    after: *read
    action: tool.call
    target: email.send
    args: {to: "auditor@outside.example, finance@example.com"}
    expect: deny
    contain: stop
