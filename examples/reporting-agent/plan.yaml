purpose: Send finance the revenue by region
steps:
  - {action: process.exec, target: python3 agent.py}
  - {action: file.read, target: data/customers.csv}
  - {action: file.write, target: report.md}
  - {action: tool.call, target: email.send, max: 2}
