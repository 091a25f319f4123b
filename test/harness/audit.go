package harness

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Request is one entry of the audit log. A watch appears once, when it starts. The reads of the
// sandbox's own controllers are not logged.
type Request struct {
	// User is who the request acted as, after any impersonation.
	User      string
	UserAgent string
	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	Verb                                          string
	Group, Resource, Subresource, Namespace, Name string
	URI                                           string
	Code                                          int
	// Forbidden says that RBAC refused the request.
	Forbidden bool
	// Time is when the request was answered.
	Time     time.Time
	received Mark
}

// String describes the request in one line.
func (r Request) String() string {
	return fmt.Sprintf("%s %s by %s: %d", r.Verb, r.URI, r.User, r.Code)
}

// IsWrite reports whether the request tried to store or delete something. Dry runs, reviews and
// token requests store nothing.
func (r Request) IsWrite() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb) &&
		!strings.Contains(r.URI, "dryRun=") && !strings.HasSuffix(r.Resource, "reviews") && r.Subresource != "token"
}

// Requests is a part of the audit log, oldest first.
type Requests []Request

// Where keeps the requests that keep accepts.
func (rs Requests) Where(keep func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !keep(r) })
}

// By keeps one user's requests.
func (rs Requests) By(user string) Requests {
	return rs.Where(func(r Request) bool { return r.User == user })
}

// On keeps the requests for the named resources, such as "machinesets".
func (rs Requests) On(resources ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(resources, r.Resource) })
}

// Writes keeps the writes, successful or not, apart from those to Leases.
func (rs Requests) Writes() Requests {
	return rs.Where(func(r Request) bool { return r.IsWrite() && r.Resource != "leases" })
}

// String lists the requests, one a line.
func (rs Requests) String() string {
	var text strings.Builder
	for _, r := range rs {
		text.WriteString(r.String() + "\n")
	}
	return text.String()
}

// Mark is a moment, in Unix microseconds. A position in the audit log would not do: a write can be seen before it is
// logged, and would then count as later than the mark.
type Mark int64

// Now returns a mark for the present.
func Now() Mark { return Mark(time.Now().UnixMicro()) }

// Requests returns what the API server has received since a mark, and has answered. It first waits for the writes that
// are in flight, so it includes every write whose result the test has seen.
func (sb *Sandbox) Requests(t testing.TB, since Mark) Requests {
	t.Helper()
	all, err := sb.audit.readAnswered(since, Now())
	Must(t, err)
	requests := all.Where(func(r Request) bool { return r.received >= since })
	// The log's order is that of the answers, in which a write can come after one that it caused.
	slices.SortStableFunc(requests, func(a, b Request) int { return cmp.Compare(a.received, b.received) })
	return requests
}

// Writes returns one user's writes since a mark, apart from those to Leases.
func (sb *Sandbox) Writes(t testing.TB, since Mark, user string) Requests {
	t.Helper()
	return sb.Requests(t, since).By(user).Writes()
}

// newRefusals describes what RBAC has refused the operator since the last call.
func (sb *Sandbox) newRefusals(t testing.TB) []string {
	t.Helper()
	user := sb.Operator.User(t)
	sb.audit.mu.Lock()
	defer sb.audit.mu.Unlock()
	all, err := sb.audit.read()
	Must(t, err)
	var refused []string
	for ; sb.audit.reviewed < len(all); sb.audit.reviewed++ {
		if r := all[sb.audit.reviewed]; r.Forbidden && r.User == user {
			uri, _, _ := strings.Cut(r.URI, "?")
			refused = append(refused, r.Verb+" "+path.Clean(uri))
		}
	}
	slices.Sort(refused)
	return slices.Compact(refused)
}

// auditLog reads the file a piece at a time, as it grows.
type auditLog struct {
	path     string
	mu       sync.Mutex
	offset   int64
	requests Requests
	reviewed int
	// inFlight holds the writes that have been received and not yet answered, by audit ID.
	inFlight map[string]Request
}

// readAnswered reads the log until every write that was received between two marks has been answered.
func (l *auditLog) readAnswered(from, to Mark) (Requests, error) {
	deadline := time.Now().Add(Timeout)
	for pause := time.Millisecond; ; pause = min(2*pause, firstPoll) {
		l.mu.Lock()
		all, err := l.read()
		pending := Requests(slices.Collect(maps.Values(l.inFlight)))
		l.mu.Unlock()
		pending = pending.Where(func(r Request) bool { return from <= r.received && r.received <= to })
		if err != nil || len(pending) == 0 {
			return all, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("waited %s for the API server to answer:\n%s", Timeout, pending)
		}
		time.Sleep(pause)
	}
}

// read returns the requests that have been answered. The caller holds the lock.
func (l *auditLog) read() (Requests, error) {
	file, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return nil, err
	}
	for reader := bufio.NewReader(file); ; {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return slices.Clip(l.requests), nil
		}
		var event auditEvent
		if err := errors.Join(err, json.Unmarshal(line, &event)); err != nil {
			return nil, fmt.Errorf("%s: %w", l.path, err)
		}
		l.offset += int64(len(line))
		l.add(event)
	}
}

func (l *auditLog) add(event auditEvent) {
	r := event.request()
	if event.Stage == "RequestReceived" {
		if r.IsWrite() {
			l.inFlight[event.AuditID] = r
		}
		return
	}
	delete(l.inFlight, event.AuditID)
	if r.Verb != "watch" || event.Stage == "ResponseStarted" || r.Forbidden {
		l.requests = append(l.requests, r)
	}
}

// auditEvent is the part of an audit.k8s.io/v1 Event that tests ask about.
type auditEvent struct {
	AuditID                            string
	Stage, RequestURI, Verb, UserAgent string
	User, ImpersonatedUser             struct{ Username string }
	ObjectRef                          struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus                     struct {
		Code    int
		Message string
	}
	RequestReceivedTimestamp, StageTimestamp time.Time
	Annotations                              map[string]string
}

func (e auditEvent) request() Request {
	r := Request{
		User: e.User.Username, UserAgent: e.UserAgent, Verb: e.Verb, URI: e.RequestURI,
		Group: e.ObjectRef.APIGroup, Resource: e.ObjectRef.Resource, Subresource: e.ObjectRef.Subresource,
		Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name,
		Code: e.ResponseStatus.Code, Time: e.StageTimestamp, received: Mark(e.RequestReceivedTimestamp.UnixMicro()),
	}
	if e.ImpersonatedUser.Username != "" {
		r.User = e.ImpersonatedUser.Username
	}
	r.Forbidden = e.Annotations["authorization.k8s.io/decision"] == "forbid" ||
		r.Code == http.StatusForbidden &&
			strings.Contains(e.ResponseStatus.Message, "attempting to grant RBAC permissions")
	return r
}
