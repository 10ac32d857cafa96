package ipc

import "google.golang.org/protobuf/reflect/protoreflect"

const (
	MaxLoginFrame  = maxLoginFrame
	MaxConnections = maxConnections
	MaxCalls       = maxCalls
	MaxServerCalls = maxServerCalls
	RoomForLarge   = roomForLarge
	LoginTimeout   = loginTimeout
	FrameTimeout   = frameTimeout
	CallTimeout    = callTimeout
	IdleTimeout    = idleTimeout
)

func EachMethod(visit func(protocol Protocol, name string, request, reply protoreflect.Name)) {
	for method, messages := range declared {
		visit(method.protocol, method.name, messages[0], messages[1])
	}
}
