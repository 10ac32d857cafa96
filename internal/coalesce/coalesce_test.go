package coalesce

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestCallersShareOnlyARoundThatBeginsAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			g       Group[int]
			begun   int
			finish  = make(chan struct{})
			results = make(chan int, 9)
		)
		call := func(ctx context.Context) {
			go func() {
				round, err := g.Do(ctx, func() (int, error) {
					begun++
					<-finish
					return begun, nil
				})
				if !errors.Is(err, ctx.Err()) {
					t.Errorf("Do = %v", err)
				}
				results <- round
			}()
			synctest.Wait()
		}
		expect := func(rounds ...int) {
			t.Helper()
			synctest.Wait()
			if len(results) != len(rounds) {
				t.Fatalf("%d callers returned, want %d", len(results), len(rounds))
			}
			for _, want := range rounds {
				if got := <-results; got != want {
					t.Errorf("a caller got round %d, want %d", got, want)
				}
			}
		}
		impatient, giveUp := context.WithCancel(t.Context())
		call(t.Context())
		call(impatient) // the second round runs its work, and must outlive it
		call(t.Context())
		call(t.Context())
		giveUp()
		expect(0)
		finish <- struct{}{}
		expect(1)
		finish <- struct{}{}
		expect(2, 2)
		call(t.Context())
		finish <- struct{}{}
		expect(3)
	})
}
