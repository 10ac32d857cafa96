package structs

// Move is a step of a fleet's own that changes neither what is placed nor what is removed.
type Move struct {
	Application string `codec:"application"`
	Generation  int    `codec:"generation"`
}
