package grpcapi

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/structs"
)

var statusCodes = map[structs.Code]codes.Code{
	structs.Invalid:     codes.InvalidArgument,
	structs.NotFound:    codes.NotFound,
	structs.Conflict:    codes.FailedPrecondition,
	structs.Denied:      codes.PermissionDenied,
	structs.TooLarge:    codes.ResourceExhausted,
	structs.Overloaded:  codes.ResourceExhausted,
	structs.Unavailable: codes.Unavailable,
}

// status turns any handler's error into what its caller is told.
func (s *Server) status(method string, err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	if code, known := statusCodes[structs.CodeOf(err)]; known {
		return status.Error(code, err.Error())
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	s.cfg.Logger.Error("gRPC call failed", "method", method, "error", err)
	return status.Error(codes.Internal, err.Error())
}
