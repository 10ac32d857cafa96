package structs

// Visit is a master's call to a node.
type Visit struct {
	Node    string
	Attempt AttemptID
}
