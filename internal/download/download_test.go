package download

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhichFailuresMayPass(t *testing.T) {
	answer := func(code int, retryAfter string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(code)
		}
	}
	for name, tc := range map[string]struct {
		serve http.HandlerFunc
		// want is empty for what is no Temporary.
		want  string
		after time.Duration
		stall time.Duration
	}{
		"not found": {serve: answer(http.StatusNotFound, "")},
		"denied":    {serve: answer(http.StatusUnauthorized, "")},
		"too many":  {serve: answer(http.StatusTooManyRequests, "3600"), want: "answers 429", after: time.Hour},
		"a date":    {serve: answer(http.StatusServiceUnavailable, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)), want: "answers 503", after: time.Hour},
		"cut":       {serve: func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "1") }, want: "unexpected EOF"},
		"silent":    {serve: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, want: "sent nothing", stall: time.Millisecond},
		"stalled": {want: "sent nothing", stall: 50 * time.Millisecond, serve: func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}},
	} {
		server := httptest.NewServer(tc.serve)
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/secret", nil)
		resp, err := Transport{Base: server.Client().Transport, Stall: cmp.Or(tc.stall, DefaultStall)}.RoundTrip(req)
		if err == nil {
			_, err = io.ReadAll(resp.Body)
			resp.Body.Close()
		}
		failure, temporary := errors.AsType[*Temporary](err)
		if temporary != (tc.want != "") || temporary &&
			(!strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "secret") || failure.After.Round(time.Hour) != tc.after) {
			t.Errorf("%s: got %#v, want %q and a pause of %s", name, err, tc.want, tc.after)
		}
		server.Close()
	}
}

func TestRetriesAreBounded(t *testing.T) {
	busy := errors.New("busy")
	for name, tc := range map[string]struct {
		err         error
		limit       time.Duration
		tries       int
		least, most time.Duration
	}{
		"permanent":          {busy, time.Hour, 1, 0, 0},
		"temporary":          {&Temporary{Err: busy}, time.Hour, Tries, time.Minute, 5 * time.Minute},
		"told to wait":       {&Temporary{Err: busy, After: time.Minute}, time.Hour, Tries, (Tries - 1) * time.Minute, time.Hour},
		"told to wait long":  {&Temporary{Err: busy, After: maxRetryAfter + 1}, time.Hour, 1, 0, 0},
		"no time to wait in": {&Temporary{Err: busy, After: time.Minute}, 90 * time.Second, 2, time.Minute, 90 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), tc.limit)
			defer cancel()
			began, tries, notes := time.Now(), 0, 0
			err := Retry(ctx, Tries, func(error) { notes++ }, func() error {
				tries++
				return tc.err
			})
			if took := time.Since(began); !errors.Is(err, tc.err) || tries != tc.tries || notes != tries-1 || took < tc.least || took > tc.most {
				t.Errorf("%s: %d tries and %d notes in %s: %v", name, tries, notes, took, err)
			}
		})
	}
}
