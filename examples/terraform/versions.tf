terraform {
  required_providers {
    muster = { source = "muster-cluster/muster" }
  }

  # The state is kept in muster. The backend reads CONSUL_HTTP_ADDR and CONSUL_HTTP_TOKEN.
  backend "consul" {
    path = "terraform/platform"
  }

  provider_meta "muster" {
    module = "platform"
  }
}
