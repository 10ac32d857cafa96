//go:build !linux

package command

import "context"

// inputWaits reports whether standard input has data that is meant for this command. Here a pipe cannot be told from a script's own.
func inputWaits() bool { return inputIsUnreadFile() }

func awaitPipeline(context.Context) {}
