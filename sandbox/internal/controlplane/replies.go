package controlplane

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Replies loses the answers to some of the writes that service accounts make.
type Replies struct {
	spared []string // the tokens of those who are not service accounts

	mu     sync.Mutex
	rate   float64
	random *rand.Rand
}

// Lose sets the share, from 0 to 1, of writes that are carried out and then left unanswered. For dry runs other
// than deletes, it is the square of that.
func (l *Replies) Lose(rate float64, seed uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rate, l.random = rate, rand.New(rand.NewPCG(seed, 0))
}

func (l *Replies) loses(r *http.Request) bool {
	// Leader election is spared: after each lost reply it waits up to a minute, in which the operator does nothing.
	if r.Method == http.MethodGet || strings.HasSuffix(r.UserAgent(), "/leader-election") ||
		slices.Contains(l.spared, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	rate := l.rate
	// A client that retries has fewer writes left each time, but repeats all its dry runs. At the full rate, a dozen of
	// those would hardly ever all be answered.
	if r.URL.Query().Has("dryRun") {
		rate *= rate
	}
	return rate > 0 && l.random.Float64() < rate
}

func (l *Replies) serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	if !l.loses(r) {
		next.ServeHTTP(w, r)
		return
	}
	next.ServeHTTP(unanswered{}, r)
	panic(http.ErrAbortHandler)
}

// unanswered discards a response.
type unanswered http.Header

func (u unanswered) Header() http.Header          { return http.Header(u) }
func (unanswered) Write(data []byte) (int, error) { return len(data), nil }
func (unanswered) WriteHeader(int)                {}
