# zonewright.yaml is the chart, rendered with these values.
mode: operator
crds: {keep: false}
