asyncapi: 3.0.0
info:
  title: aiscast
  version: "1"
  description: >-
    The JSON topics that aiscast publishes, one object per Kafka record. Delivery is at least
    once, and a repeat has the same id. docs/records.md explains each field.
defaultContentType: application/json

servers:
  local: {host: "127.0.0.1:9092", protocol: kafka}

channels:
  vessels:
    address: "{prefix}.vessels"
    parameters: {prefix: {$ref: "#/components/parameters/prefix"}}
    messages:
      record:
        payload: {$ref: ./vessels.json}
        bindings: {kafka: {key: {type: string, description: mmsi}}}
  trajectory:
    address: "{prefix}.forecast.trajectory"
    parameters: {prefix: {$ref: "#/components/parameters/prefix"}}
    messages:
      record:
        payload: {$ref: ./forecast.trajectory.json}
        bindings: {kafka: {key: {type: string, description: mmsi}}}
  density:
    address: "{prefix}.density"
    parameters: {prefix: {$ref: "#/components/parameters/prefix"}}
    messages:
      record:
        payload: {$ref: ./density.json}
        bindings: {kafka: {key: {type: string, description: node}}}
  flow:
    address: "{prefix}.forecast.flow"
    parameters: {prefix: {$ref: "#/components/parameters/prefix"}}
    messages:
      record:
        payload: {$ref: ./forecast.flow.json}
        bindings: {kafka: {key: {type: string, description: node}}}
  arrival:
    address: "{prefix}.forecast.arrival"
    parameters: {prefix: {$ref: "#/components/parameters/prefix"}}
    messages:
      record:
        payload: {$ref: ./forecast.arrival.json}
        bindings: {kafka: {key: {type: string, description: mmsi}}}
  alerts:
    address: "{prefix}.alerts"
    parameters: {prefix: {$ref: "#/components/parameters/prefix"}}
    messages:
      record:
        payload: {$ref: ./alerts.json}
        bindings: {kafka: {key: {type: string, description: alert}}}
  accuracy:
    address: "{prefix}.accuracy"
    parameters: {prefix: {$ref: "#/components/parameters/prefix"}}
    messages:
      record:
        payload: {$ref: ./accuracy.json}
        bindings: {kafka: {key: {type: string, description: site}}}
  rejected:
    address: "{prefix}.rejected"
    parameters: {prefix: {$ref: "#/components/parameters/prefix"}}
    messages:
      record:
        payload: {$ref: ./rejected.json}
        bindings: {kafka: {key: {type: string, description: reason}}}

operations:
  publish_vessels: {action: send, channel: {$ref: "#/channels/vessels"}}
  publish_trajectory: {action: send, channel: {$ref: "#/channels/trajectory"}}
  publish_density: {action: send, channel: {$ref: "#/channels/density"}}
  publish_flow: {action: send, channel: {$ref: "#/channels/flow"}}
  publish_arrival: {action: send, channel: {$ref: "#/channels/arrival"}}
  publish_alerts: {action: send, channel: {$ref: "#/channels/alerts"}}
  publish_accuracy: {action: send, channel: {$ref: "#/channels/accuracy"}}
  publish_rejected: {action: send, channel: {$ref: "#/channels/rejected"}}

components:
  parameters:
    prefix: {description: The value of --prefix., default: ais}
