package api

// OutsideState is what only an application with a master of its own has.
type OutsideState struct{}
