version: v2
modules:
  - path: rpc/proto
lint:
  use:
    - BASIC
  except:
    # The catalog's fields have the names that they have in Consul and over HTTP.
    - FIELD_LOWER_SNAKE_CASE
breaking:
  use:
    - WIRE_JSON
