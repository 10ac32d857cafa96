package structs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// AnyService stands for every service, as an intention's source or destination.
const AnyService = "*"

// Limits of intentions.
const (
	MaxIntentions               = 100_000
	MaxIntentionsPerDestination = 1024
	maxIntentionDescription     = 512
)

// IntentionAction is what an intention does with a connection.
type IntentionAction string

// The actions.
const (
	IntentionAllow IntentionAction = "allow"
	IntentionDeny  IntentionAction = "deny"
)

// Intention says whether one service may connect to another through the mesh.
type Intention struct {
	ID          string            `codec:"id"`
	Source      string            `codec:"source"`
	Destination string            `codec:"destination"`
	Action      IntentionAction   `codec:"action"`
	Description string            `codec:"description,omitempty"`
	Meta        map[string]string `codec:"meta,omitempty"`
	// Declared is set if it follows from the allow of the fleet that is its destination.
	Declared  bool `codec:"declared,omitempty"`
	CreatedAt Time `codec:"created_at,omitempty"`
	UpdatedAt Time `codec:"updated_at,omitempty"`
	RaftIndex
}

func (i *Intention) String() string {
	return fmt.Sprintf("%s => %s (%s)", i.Source, i.Destination, i.Action)
}

// Precedence has Consul's numbers. Of the intentions that match a connection, the highest decides.
func (i *Intention) Precedence() int {
	precedence := 9
	if _, source := SplitPeer(i.Source); source == AnyService {
		precedence--
	}
	if i.Destination == AnyService {
		precedence -= 3
	}
	return precedence
}

// Normalize folds the names, as the catalog does, and checks the result.
func (i *Intention) Normalize() error {
	switch i.Source, i.Destination = Fold(i.Source), Fold(i.Destination); {
	case i.Action != IntentionAllow && i.Action != IntentionDeny:
		return Errorf(Invalid, `Action must be set to "allow" or "deny", not %.64q`, i.Action)
	case len(i.Description) > maxIntentionDescription:
		return Errorf(Invalid, "Description has %d bytes; the limit is %d", len(i.Description), maxIntentionDescription)
	}
	return cmp.Or(validateSource("source", i.Source), validateIntentionName("destination", i.Destination), ValidateMeta("intention meta", i.Meta))
}

// validateSource takes a peer's service too.
func validateSource(what, name string) error {
	peer, service := SplitPeer(name)
	if peer != "" {
		return cmp.Or(ValidatePeerName(peer), validateIntentionName(what, service))
	}
	return validateIntentionName(what, name)
}

func validateIntentionName(what, name string) error {
	if name != AnyService && strings.ContainsAny(name, "*/, ") {
		return Errorf(Invalid, `%s %.200q must be one service's name, or "*" alone`, what, name)
	}
	return ValidateName(what, name)
}

// Ruling says whether a connection may be made.
type Ruling struct {
	Allowed bool `codec:"allowed,omitempty"`
	// By is nil if no intention matches.
	By *Intention `codec:"by,omitempty"`
}

// Judge goes by precedence. find returns the intention with exactly those names, or nil.
// A peer's service is let in only by an intention that names the peer, and never by "*" or the default.
func Judge(source, destination string, byDefault bool, find func(source, destination string) *Intention) Ruling {
	peer, _ := SplitPeer(source)
	sources := []string{Fold(source), AnyService}
	if peer != "" {
		sources = slices.Insert(sources, 1, ServiceOfPeer(peer, AnyService))
	}
	for _, to := range []string{Fold(destination), AnyService} {
		for _, from := range sources {
			if found := find(from, to); found != nil && peer != "" && from == AnyService && found.Action == IntentionAllow {
				return Ruling{}
			} else if found != nil {
				return Ruling{Allowed: found.Action == IntentionAllow, By: found}
			}
		}
	}
	return Ruling{Allowed: byDefault && peer == ""}
}

// Covers reports whether an intention's source or destination stands for a service.
func Covers(name, service string) bool {
	peer, _ := SplitPeer(service)
	return name == Fold(service) || peer == "" && name == AnyService || name == ServiceOfPeer(peer, AnyService)
}
