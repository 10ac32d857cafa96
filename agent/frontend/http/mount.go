package httpapi

import "net/http"

// Mount serves pages beside the API, behind the same guard. No right is asked for, so
// they must tell nothing of the cluster. Call it before Serve.
func (s *Server) Mount(pages map[string]http.Handler) {
	for pattern, handler := range pages {
		s.mux.Handle(pattern, handler)
	}
}
