package view

import "github.com/muster-cluster/muster/structs"

// SecretStatus is a secret without its value.
type SecretStatus struct {
	Name string `codec:"name"`
	// Version changes with the value.
	Version   string       `codec:"version"`
	UpdatedAt structs.Time `codec:"updated_at"`
	Author    string       `codec:"author,omitempty" json:",omitempty"`
	// Encrypted is false on an open cluster. Unreadable is set if it was encrypted with a key that this cluster lacks.
	Encrypted  bool `codec:"encrypted,omitempty"`
	Unreadable bool `codec:"unreadable,omitempty" json:",omitempty"`
}

// SecretValue is a secret with its value.
type SecretValue struct {
	SecretStatus
	Value []byte `codec:"value"`
}
