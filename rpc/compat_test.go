package rpc

import (
	"reflect"
	"testing"

	"github.com/muster-cluster/muster/compat"
	"github.com/muster-cluster/muster/structs"
)

// During an upgrade, older agents call newer servers.
func TestCompatibleMethods(t *testing.T) {
	var offered []string
	for _, m := range declared {
		offered = append(offered, m.Name())
	}
	compat.Baseline(t, "methods", offered)
}

// Envelopes are the messages that carry every method's requests and replies.
var (
	RequestEnvelope = reflect.TypeFor[Request[structs.None]]()
	BatchEnvelope   = reflect.TypeFor[batchedCall]()
	ReplyEnvelope   = reflect.TypeFor[response[structs.None]]()
)

// Bodies returns the types of the request and the reply of each method that the client's own server has bound.
func (c *Client) Bodies() map[string][2]reflect.Type {
	bodies := map[string][2]reflect.Type{}
	for name, handler := range c.local.handlers {
		signature := reflect.TypeOf(handler)
		request, _ := signature.In(1).Elem().FieldByName("Body")
		reply := signature.Out(0)
		if isStream := signature.NumIn() == 3; isStream {
			reply = signature.In(2).In(0)
		}
		bodies[name] = [2]reflect.Type{request.Type, reply}
	}
	return bodies
}
