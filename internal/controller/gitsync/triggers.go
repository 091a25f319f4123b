package gitsync

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
)

// The keys of a trigger ConfigMap. Each holds a random value while a call waits for a run.
const (
	// provisionKey and checkKey are also the routes.
	provisionKey = "provision"
	checkKey     = "check"
	// refreshKey requests the same run as the timer, which in check mode writes nothing.
	refreshKey = "refresh"
)

// request is the webhook calls that no run has handled yet.
type request struct {
	calls map[string]string
	meta  metav1.ObjectMeta
}

func (r request) has(key string) bool { return r.calls[key] != "" }

// Refresh requests a run, or only a check. The returned function reports whether the run has ended and its status is
// stored.
func Refresh(
	ctx context.Context, c client.Client, config *corev1.ConfigMap, check bool,
) (ended wait.ConditionWithContextFunc, err error) {
	key := refreshKey
	if check {
		key = checkKey
	}
	name := gitsync.OwnedObjectMeta(config, gitsync.RoleTrigger)
	return func(ctx context.Context) (bool, error) {
		var cm corev1.ConfigMap
		err := c.Get(ctx, client.ObjectKey{Namespace: name.Namespace, Name: name.Name}, &cm)
		return err == nil && cm.Data[key] == "", err
	}, recordTrigger(ctx, c, config, key)
}

// recordTrigger stores a call in the trigger ConfigMap, where the leader finds it, even after a restart.
func recordTrigger(ctx context.Context, c client.Client, config *corev1.ConfigMap, key string) error {
	raced := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}
	return retry.OnError(wait.Backoff{Steps: 5}, raced, func() error {
		wanted := &corev1.ConfigMap{
			ObjectMeta: gitsync.OwnedObjectMeta(config, gitsync.RoleTrigger), Data: map[string]string{key: rand.Text()},
		}
		var live corev1.ConfigMap
		switch err := c.Get(ctx, client.ObjectKeyFromObject(wanted), &live); {
		case apierrors.IsNotFound(err):
			return c.Create(ctx, wanted)
		case err != nil:
			return err
		case live.Labels[gitsync.RoleLabel] != gitsync.RoleTrigger:
			return fmt.Errorf("the ConfigMap %s exists and is not daytwo's; rename it, or the configuration", live.Name)
		case !gitsync.BelongsTo(&live, config):
			wanted.ResourceVersion = live.ResourceVersion
			return c.Update(ctx, wanted)
		}
		// A patch has no precondition, so any number of calls can arrive at once.
		before := live.DeepCopy()
		if live.Data == nil {
			live.Data = map[string]string{}
		}
		live.Data[key] = wanted.Data[key]
		return c.Patch(ctx, &live, client.MergeFrom(before))
	})
}

// triggers reads and clears a trigger ConfigMap on the leader.
type triggers struct {
	client client.Client
	key    client.ObjectKey
	// used are the calls that a run has handled. dirty is true while they may still be in the ConfigMap.
	used  map[string]string
	dirty bool
}

func (t *triggers) pending(ctx context.Context) (request, error) {
	var cm corev1.ConfigMap
	if err := t.client.Get(ctx, t.key, &cm); err != nil || cm.Labels[gitsync.RoleLabel] != gitsync.RoleTrigger {
		return request{}, client.IgnoreNotFound(err)
	}
	t.dropUsed(cm.Data)
	maps.DeleteFunc(cm.Data, func(key, _ string) bool {
		return key != provisionKey && key != checkKey && key != refreshKey
	})
	return request{cm.Data, cm.ObjectMeta}, nil
}

func (t *triggers) dropUsed(data map[string]string) {
	maps.DeleteFunc(data, func(key, value string) bool { return value == t.used[key] })
}

func (t *triggers) use(served request) {
	if t.used == nil {
		t.used = map[string]string{}
	}
	maps.Copy(t.used, served.calls)
	t.dirty = t.dirty || len(served.calls) > 0
}

// flush removes the handled calls from the ConfigMap, and leaves any that arrived since.
func (t *triggers) flush(ctx context.Context) error {
	if !t.dirty {
		return nil
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var cm corev1.ConfigMap
		if err := t.client.Get(ctx, t.key, &cm); err != nil {
			return err
		}
		recorded := len(cm.Data)
		if t.dropUsed(cm.Data); len(cm.Data) == recorded {
			return nil
		}
		return t.client.Update(ctx, &cm)
	})
	t.dirty = client.IgnoreNotFound(err) != nil
	return client.IgnoreNotFound(err)
}
