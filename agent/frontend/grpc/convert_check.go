package grpcapi

import (
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
)

func checkToProto(c *structs.HealthCheck) *musterv1.HealthCheck {
	return &musterv1.HealthCheck{
		Node: c.Node, CheckID: c.CheckID, Name: c.Name, Status: string(c.Status), Notes: c.Notes, Output: c.Output,
		ServiceID: c.ServiceID, ServiceName: c.ServiceName, ServiceTags: c.ServiceTags,
		Type: c.Type, ExposedPort: int32(c.ExposedPort), Definition: definitionToProto(c.Definition),
		RaftIndex: indexToProto(c.RaftIndex),
	}
}

func checkFromProto(c *musterv1.HealthCheck) *structs.HealthCheck {
	return &structs.HealthCheck{
		Node: c.Node, CheckID: c.CheckID, Name: c.Name, Status: structs.Health(c.Status), Notes: c.Notes, Output: c.Output,
		ServiceID: c.ServiceID, ServiceName: c.ServiceName, ServiceTags: c.ServiceTags,
		Type: c.Type, ExposedPort: int(c.ExposedPort), Definition: definitionFromProto(c.Definition),
	}
}

func definitionToProto(d *structs.CheckDefinition) *musterv1.HealthCheckDefinition {
	if d == nil {
		return nil
	}
	return &musterv1.HealthCheckDefinition{
		Interval: durationToProto(d.Interval), Timeout: durationToProto(d.Timeout),
		DeregisterCriticalServiceAfter: durationToProto(d.DeregisterCriticalServiceAfter),

		HTTP: d.HTTP, Method: d.Method, Body: d.Body, TLSServerName: d.TLSServerName, TLSSkipVerify: d.TLSSkipVerify,
		Header: eachValue(d.Header, func(values []string) *musterv1.HeaderValue { return &musterv1.HeaderValue{Value: values} }),

		TCP: d.TCP, TCPUseTLS: d.TCPUseTLS, UDP: d.UDP, GRPC: d.GRPC, GRPCUseTLS: d.GRPCUseTLS, OSService: d.OSService,
	}
}

func definitionFromProto(d *musterv1.HealthCheckDefinition) *structs.CheckDefinition {
	if d == nil {
		return nil
	}
	return &structs.CheckDefinition{
		Interval: durationFromProto(d.Interval), Timeout: durationFromProto(d.Timeout),
		DeregisterCriticalServiceAfter: durationFromProto(d.DeregisterCriticalServiceAfter),

		HTTP: d.HTTP, Method: d.Method, Body: d.Body, TLSServerName: d.TLSServerName, TLSSkipVerify: d.TLSSkipVerify,
		Header: eachValue(d.Header, (*musterv1.HeaderValue).GetValue),

		TCP: d.TCP, TCPUseTLS: d.TCPUseTLS, UDP: d.UDP, GRPC: d.GRPC, GRPCUseTLS: d.GRPCUseTLS, OSService: d.OSService,
	}
}
