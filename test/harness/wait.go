package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Timeout bounds every wait. It is long, as only a failing test waits that long. DAYTWO_TIMEOUT,
// such as "30s", shortens it while debugging.
var Timeout = func() time.Duration {
	timeout, err := time.ParseDuration(cmp.Or(os.Getenv("DAYTWO_TIMEOUT"), "3m"))
	if err != nil {
		panic("DAYTWO_TIMEOUT: " + err.Error())
	}
	return timeout
}()

const (
	firstPoll   = 25 * time.Millisecond
	slowestPoll = 500 * time.Millisecond
)

// Eventually waits until check returns nil. After [Timeout] it ends the test with the last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	EventuallyWithin(t, Timeout, what, check)
}

// EventuallyWithin is [Eventually] with a time limit of the caller's choice.
func EventuallyWithin(t testing.TB, limit time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for pause := firstPoll; ; pause = min(pause*3/2, slowestPoll) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s: %v", limit, what, err)
		}
		time.Sleep(pause)
	}
}

// Consistently ends the test unless check returns nil throughout the period. A busy machine may do
// little in that time, so it is only for tests whose subject is time, such as that an idle operator
// writes nothing. Others wait for proof, as with [Sandbox.AwaitObserved] or [Operator.AwaitReconcile].
func Consistently(t testing.TB, period time.Duration, what string, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(min(period/4, slowestPoll)) {
		last := time.Since(start) >= period
		if err := check(); err != nil {
			t.Fatalf("%s stopped holding after %s: %v", what, time.Since(start).Round(time.Millisecond), err)
		}
		if last {
			return
		}
	}
}

// Invariant calls check with every state that a list of objects passes through, from now until
// stop is called or the test ends, and fails the test if it ever returns an error. Pass an empty
// list, such as &corev1.NodeList{}. The items come in no particular order and must not be modified.
func Invariant[L client.ObjectList](
	t testing.TB, sb *Sandbox, what string, list L, check func(L) error, opts ...client.ListOption,
) (stop func()) {
	t.Helper()
	w := &listWatcher{client: sb.Client, list: list, opts: opts, check: func() error { return check(list) }}
	ctx, cancel := context.WithCancel(context.Background())
	if err := w.relist(ctx); err != nil {
		cancel()
		t.Fatalf("invariant %q: %v", what, err)
	}
	done := make(chan error, 1)
	go func() { done <- w.run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		err := <-done
		if err == nil {
			// The watch may not have delivered the latest changes.
			err = w.relist(context.Background())
		}
		if err != nil {
			t.Errorf("invariant %q: %v", what, err)
		}
	})
	t.Cleanup(stop)
	return stop
}

var errBroken = errors.New("broken")

type listWatcher struct {
	client  client.WithWatch
	list    client.ObjectList
	opts    []client.ListOption
	check   func() error
	items   map[client.ObjectKey]runtime.Object
	version string
}

// run returns the first breach. Any other error is an API server that is restarting.
func (w *listWatcher) run(ctx context.Context) error {
	for ctx.Err() == nil {
		err := w.follow(ctx)
		for ctx.Err() == nil && !errors.Is(err, errBroken) {
			if err = w.relist(ctx); err == nil {
				break
			}
			time.Sleep(slowestPoll)
		}
		if errors.Is(err, errBroken) {
			return err
		}
	}
	return nil
}

func (w *listWatcher) relist(ctx context.Context) error {
	if err := w.client.List(ctx, w.list, w.opts...); err != nil {
		return err
	}
	w.version = w.list.GetResourceVersion()
	w.items = map[client.ObjectKey]runtime.Object{}
	err := meta.EachListItem(w.list, func(item runtime.Object) error {
		w.items[client.ObjectKeyFromObject(item.(client.Object))] = item.DeepCopyObject()
		return nil
	})
	if err != nil {
		return err
	}
	return w.judge("at a list")
}

func (w *listWatcher) follow(ctx context.Context) error {
	from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: w.version}}
	events, err := w.client.Watch(ctx, w.list, append([]client.ListOption{from}, w.opts...)...)
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		obj, ok := event.Object.(client.Object)
		if !ok {
			return fmt.Errorf("watch ended: %v", event.Object)
		}
		key := client.ObjectKeyFromObject(obj)
		w.items[key] = obj
		if event.Type == watch.Deleted {
			delete(w.items, key)
		}
		if err := w.judge(fmt.Sprintf("when %s was %s", obj.GetName(), event.Type)); err != nil {
			return err
		}
	}
	return nil
}

func (w *listWatcher) judge(when string) error {
	items := make([]runtime.Object, 0, len(w.items))
	for _, item := range w.items {
		items = append(items, item)
	}
	if err := meta.SetList(w.list, items); err != nil {
		return err
	}
	if err := w.check(); err != nil {
		return fmt.Errorf("%w %s: %w", errBroken, when, err)
	}
	return nil
}

// AwaitSecondAfter waits until a timestamp in whole seconds would be later than at.
func AwaitSecondAfter(t testing.TB, at time.Time) {
	t.Helper()
	Eventually(t, "the next second", func() error {
		if time.Now().Unix() <= at.Unix() {
			return errors.New("it has not begun")
		}
		return nil
	})
}
