package view

import "github.com/muster-cluster/muster/structs"

// ServiceCaller is something that has an upstream to a service, or that the service has turned away.
type ServiceCaller struct {
	Name string `codec:"name"`
	// Kind is empty unless it is a fleet or job with such an upstream.
	Kind structs.Kind `codec:"kind,omitempty" json:",omitempty"`
	// Allowed says whether a connection would be let through now.
	Allowed bool `codec:"allowed,omitempty"`
	// DeniedAt is when a node last reported that it was turned away.
	DeniedAt structs.Time `codec:"denied_at,omitempty" json:",omitempty"`
}
