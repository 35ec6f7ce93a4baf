# simcse train study=temperature scale=laptop
title: Temperature
source: Table D.1
overrides: [pairs=supervised]
axis: loss.temperature
arms:
  dot: {label: Dot product, overrides: [loss.similarity=dot, loss.temperature=1], paper: 85.9}
  t0.001: {label: "t = 0.001", overrides: [loss.temperature=0.001], paper: 84.9}
  t0.01: {label: "t = 0.01", overrides: [loss.temperature=0.01], paper: 85.4}
  t0.05: {label: "t = 0.05", overrides: [loss.temperature=0.05], paper: 86.2}
  t0.1: {label: "t = 0.1", overrides: [loss.temperature=0.1], paper: 82.0}
  t1: {label: "t = 1", overrides: [loss.temperature=1], paper: 64.0}
claims:
  - {text: "0.05 is the best temperature", higher: t0.05, lower: [t0.001, t0.01, t0.1, t1]}
  - {text: The cosine beats the dot product, higher: t0.05, lower: dot}
layout:
  blocks:
    - title: Temperature
      columns: [Dot product, "0.001", "0.01", "0.05", "0.1", "1"]
      rows: {Score: [dot, t0.001, t0.01, t0.05, t0.1, t1]}
