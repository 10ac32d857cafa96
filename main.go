// Command muster turns Linux machines into a cluster.
package main

import (
	"os"

	"github.com/muster-cluster/muster/command"
)

func main() { os.Exit(command.Main(os.Args[1:])) }
