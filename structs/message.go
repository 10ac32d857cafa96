package structs

// Named asks for one record by its name.
type Named struct {
	Name string `codec:"name"`
}

// None is the request or reply of a call that has nothing to say.
type None struct{}
