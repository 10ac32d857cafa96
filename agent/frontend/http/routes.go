package httpapi

import (
	"slices"
	"strings"
)

// route is one method and path. A last parameter takes the rest of the path, since IDs may hold slashes.
type route struct {
	// pattern is one of http.ServeMux, and then the query parameters that serve reads, as in "?a&b". Others are refused.
	pattern string
	right   right
	serve   func(*call) error
}

var routes []route

// declare adds routes. Each file declares its own.
func declare(more ...route) []route { //nolint:unparam // a result lets a file call it in a declaration
	routes = append(routes, more...)
	return more
}

// Patterns lists every route, in the syntax of http.ServeMux.
func Patterns() []string {
	return slices.Sorted(slices.Values(each(routes, func(r route) string { return r.name() })))
}

// Parameters lists the query parameters that are a route's own.
func Parameters(pattern string) []string {
	return routes[slices.IndexFunc(routes, func(r route) bool { return r.name() == pattern })].parameters()
}

func (r route) name() string {
	name, _, _ := strings.Cut(r.pattern, "?")
	return name
}

func (r route) parameters() []string {
	return strings.FieldsFunc(r.pattern, func(c rune) bool { return c == '?' || c == '&' })[1:]
}
