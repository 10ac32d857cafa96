package command

import (
	"fmt"

	"github.com/muster-cluster/muster/api"
)

func outsideProgress(app *api.Application) string { return fmt.Sprintf("%d running", app.Running) }

// outsideRows are the lines that status adds for an application with a master of its own.
func outsideRows(*api.Application) [][2]string { return nil }
