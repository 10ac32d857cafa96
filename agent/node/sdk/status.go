package sdk

import (
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/structs"
)

// failure is a gRPC code, with the status that the SDKs' HTTP forms give it.
type failure struct {
	code   codes.Code
	status int
}

var failures = map[structs.Code]failure{
	structs.Invalid:     {codes.InvalidArgument, http.StatusBadRequest},
	structs.TooLarge:    {codes.InvalidArgument, http.StatusBadRequest},
	structs.Conflict:    {codes.FailedPrecondition, http.StatusBadRequest},
	structs.NotFound:    {codes.NotFound, http.StatusNotFound},
	structs.Denied:      {codes.PermissionDenied, http.StatusForbidden},
	structs.Overloaded:  {codes.ResourceExhausted, http.StatusTooManyRequests},
	structs.NoneFree:    {codes.ResourceExhausted, http.StatusTooManyRequests},
	structs.Unavailable: {codes.Unavailable, http.StatusServiceUnavailable},
}

func failureOf(err error) failure {
	if f, known := failures[structs.CodeOf(err)]; known {
		return f
	}
	return failure{codes.Internal, http.StatusInternalServerError}
}

func grpcError(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(failureOf(err).code, err.Error())
}
