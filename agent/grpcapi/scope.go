package grpcapi

import (
	"cmp"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
)

// checkScope refuses, by name, a place that muster does not serve.
func (s *Server) checkScope(scope *musterv1.Scope) error {
	return cmp.Or(
		structs.ValidateDatacenter(scope.GetDatacenter(), s.cfg.Datacenter),
		structs.Tenancy{Namespace: scope.GetNamespace(), Partition: scope.GetPartition(), PeerName: scope.GetPeerName()}.Validate(),
	)
}

// checkRegistrationScope does so for each record, since each names its own place.
func (s *Server) checkRegistrationScope(req *musterv1.RegisterRequest) error {
	checkRecord := func(meta *musterv1.EnterpriseMeta, peer string) error {
		return s.checkScope(&musterv1.Scope{Namespace: meta.GetNamespace(), Partition: meta.GetPartition(), PeerName: peer})
	}
	node, service := req.GetNode(), req.GetService()
	err := cmp.Or(
		s.checkScope(&musterv1.Scope{Datacenter: node.GetDatacenter(), Partition: node.GetPartition(), PeerName: node.GetPeerName()}),
		checkRecord(service.GetEnterpriseMeta(), service.GetPeerName()),
	)
	for _, check := range req.GetChecks() {
		err = cmp.Or(err, checkRecord(check.GetEnterpriseMeta(), check.GetPeerName()))
	}
	return err
}

// checkKnown refuses a write with a field that this build lacks, which would
// otherwise be lost, or turn a narrow removal into a wide one.
func checkKnown(req proto.Message) error {
	return protorange.Range(req.ProtoReflect(), func(path protopath.Values) error {
		if m, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok && len(m.GetUnknown()) > 0 {
			number, _, _ := protowire.ConsumeTag(m.GetUnknown())
			return structs.Errorf(structs.Invalid, "field %d of %s is not one that this version of muster knows; leave it out",
				number, m.Descriptor().Name())
		}
		return nil
	})
}
