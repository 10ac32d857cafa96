// Command muster turns Linux machines into a cluster.
package main

import (
	"os"

	"github.com/muster-cluster/muster/command"
	"github.com/muster-cluster/muster/command/terraform"
)

func main() {
	if terraform.IsPlugin(os.Args[1:]) {
		terraform.Serve()
		return
	}
	os.Exit(command.Main(os.Args[1:]))
}
