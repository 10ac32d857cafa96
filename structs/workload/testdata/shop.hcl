variable "env" {
  description = "Which copy this is"
  default     = "staging"
}
variable "version" { default = 1.10 }
variable "replicas" {
  type    = number
  default = 2
}
variable "hosts" {
  type    = list(string)
  default = ["a", "b"]
}

locals {
  app    = "${local.prefix}-app"
  prefix = lower(var.env)
}

queue "shop" { name = var.env }

job "migrate" {
  name    = "${local.prefix}-migrate"
  command = ["sh", "-c", "echo $${HOME} ${var.version}"]
}

fleet "app" {
  name    = local.app
  after   = ["${local.prefix}-migrate"]
  queue   = var.env
  count   = var.replicas * 2
  command = concat(["app"], [for host in var.hosts : "--peer=${host}"])
  env     = { VERSION = var.version, (upper(var.env)) = true }
}
