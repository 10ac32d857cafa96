package fsm

import "github.com/muster-cluster/muster/structs"

func move(*tx, structs.Move) bool { return false }
