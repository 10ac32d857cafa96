# Every resource and data source, and the provisioner. Tokens need a cluster with keys.

provider "muster" {}

resource "muster_queue" "live" {
  name      = "live"
  guarantee = "70%"
}

resource "muster_node" "db" {
  name    = "db1"
  address = "192.0.2.10"
  meta    = { rack = "r1" }
}

resource "muster_service" "postgres" {
  name = "postgres"
  node = muster_node.db.name
  port = 5432
  tags = ["primary"]
}

resource "muster_keys" "web" {
  prefix = "web/"
  values = { greeting = "hello", colour = "green" }
}

resource "muster_acl_policy" "web" {
  name  = "web"
  rules = <<-END
    key_prefix "web/" { policy = "read" }
  END
}

resource "muster_acl_token" "web" {
  user          = "web"
  policies      = [muster_acl_policy.web.name]
  expires_after = "720h"
}

resource "muster_job" "migrate" {
  name    = "migrate"
  queue   = muster_queue.live.name
  command = ["echo", "migrating ${muster_service.postgres.name}"]
}

resource "muster_fleet" "web" {
  name           = "web"
  queue          = muster_queue.live.name
  replicas       = 2
  command        = ["busybox", "httpd", "-f", "-p", "$(MUSTER_HOSTPORT_HTTP)"]
  env            = { WEB_TOKEN = muster_acl_token.web.secret_id }
  memory         = "64MiB"
  shutdown_delay = "1s"
  depends_on     = [muster_job.migrate]

  port {
    name = "http"
  }
  check {
    name = "up"
  }

  provisioner "muster" {
    command = ["echo", "warming ${self.name} on $(MUSTER_NODE)"]
  }
}

data "muster_nodes" "rack" {
  meta       = { rack = "r1" }
  depends_on = [muster_node.db]
}

data "muster_service" "web" {
  name = muster_fleet.web.id
}

data "muster_containers" "web" {
  name = muster_fleet.web.id
}

data "muster_keys" "web" {
  prefix = muster_keys.web.id
}

data "muster_queue" "live" {
  name = muster_queue.live.id
}

output "platform" {
  value = {
    rack       = data.muster_nodes.rack.nodes[*].name
    endpoints  = [for i in data.muster_service.web.instances : "${i.address}:${i.port}"]
    containers = data.muster_containers.web.containers[*].id
    greeting   = nonsensitive(data.muster_keys.web.values["greeting"])
    queue      = data.muster_queue.live.state
  }
}

output "token" {
  value     = muster_acl_token.web.secret_id
  sensitive = true
}
