package grpcapi

import (
	"cmp"
	"strings"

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

// checkKnown refuses a request with a field or an enum's value that this build lacks, which would
// otherwise be lost, or turn a narrow selection into a wide one.
func checkKnown(req proto.Message) error {
	return protorange.Range(req.ProtoReflect(), func(path protopath.Values) error {
		switch last := path.Index(-1); value := last.Value.Interface().(type) {
		case protoreflect.Message:
			if len(value.GetUnknown()) > 0 {
				number, _, _ := protowire.ConsumeTag(value.GetUnknown())
				return structs.Errorf(structs.Invalid, "field %d of %s is not one that this version of muster knows; leave it out",
					number, value.Descriptor().Name())
			}
		case protoreflect.EnumNumber:
			if field := last.Step.FieldDescriptor(); field != nil && field.Enum().Values().ByNumber(value) == nil {
				values := field.Enum().Values()
				names := make([]string, values.Len())
				for i := range names {
					names[i] = string(values.Get(i).Name())
				}
				return structs.Errorf(structs.Invalid, "%s %d is not known; use one of %s", strings.ToLower(string(field.Name())), value, strings.Join(names, ", "))
			}
		}
		return nil
	})
}
