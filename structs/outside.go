package structs

// Outside is the kind of an application whose master is a program of its own.
const Outside Kind = "application"

// OutsideState is what only such an application has.
type OutsideState struct{}

// sumUp gives the state of such an application.
func (o *OutsideState) sumUp(*ApplicationStatus) State { return StatePending }

// Grant is what only a container of such an application has.
type Grant struct{}
