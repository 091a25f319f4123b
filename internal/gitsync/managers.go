package gitsync

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// SharedManager is the field manager that belongs to no configuration. daytwo sync uses it, and the first release used
// it for everything. The first configuration to apply such an object takes over its fields.
const SharedManager = "daytwo-gitsync"

// maxManager is the API server's limit on the name of a field manager.
const maxManager = 128

// ManagerOf returns the field manager of a configuration.
func ManagerOf(namespace, name string) string {
	manager := SharedManager + ":" + namespace + "/" + name
	if len(manager) > maxManager {
		return manager[:maxManager-17] + "~" + object.Digest(manager)[:16]
	}
	return manager
}

// isOtherConfiguration reports whether a field manager belongs to another configuration. It is false for a deleted
// configuration, whose fields are taken over.
func (r *Runner) isOtherConfiguration(ctx context.Context, manager string) (bool, error) {
	key, named := strings.CutPrefix(manager, SharedManager+":")
	if !named || r.Manager == "" || manager == r.Manager {
		return false, nil
	}
	namespace, name, _ := strings.Cut(key, "/")
	if r.Store == nil || namespace != r.Store.owner.Namespace || len(manager) == maxManager {
		return true, nil // It cannot be looked up.
	}
	var config corev1.ConfigMap
	err := r.Store.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &config)
	return config.Labels[ConfigLabel] == "true", client.IgnoreNotFound(err)
}

// appliers returns Git sync's managers that have applied an object.
func appliers(o *unstructured.Unstructured) []string {
	return slices.DeleteFunc(apply.Managers(o), func(manager string) bool {
		return manager != SharedManager && !strings.HasPrefix(manager, SharedManager+":")
	})
}

// ownership is the field manager to apply an object as, and the former managers whose fields to take over afterwards.
type ownership struct {
	manager string
	former  []string
}

// ownershipOf chooses the field managers for an object. A configuration takes over from the shared manager, and from
// another configuration in its namespace once no other inventory lists the object, as after a rename. Its first apply
// uses the former manager, so that a field removed from the file in the same run is removed from the object, and the
// dry run shows that without a write.
func ownershipOf(live *unstructured.Unstructured, own string, listedElsewhere func() (bool, error)) (ownership, error) {
	if live == nil {
		return ownership{manager: cmp.Or(own, SharedManager)}, nil
	}
	managers := appliers(live)
	if own == "" && len(managers) > 1 {
		return ownership{}, fmt.Errorf("it is applied by %s; name the one to stand in for with --configuration",
			strings.Join(managers, " and "))
	} else if own == "" {
		return ownership{manager: append(managers, SharedManager)[0]}, nil
	}
	o := ownership{manager: own}
	neighbours, _, _ := strings.Cut(own, "/")
	for _, manager := range managers {
		succeeds := manager == SharedManager
		if manager != own && strings.HasPrefix(manager, neighbours+"/") {
			listed, err := listedElsewhere()
			if err != nil {
				return o, err
			}
			succeeds = !listed
		}
		if succeeds {
			o.former = append(o.former, manager)
		}
	}
	if len(o.former) > 0 && !slices.Contains(managers, own) {
		o.manager = o.former[0]
	}
	return o, nil
}

// takeOver moves the former managers' fields to this one, and changes no value. After a conflict the next run retries.
func (p *pathRun) takeOver(
	ctx context.Context, live *unstructured.Unstructured, former []string,
) (*unstructured.Unstructured, error) {
	stored := converge.As(converge.RefOf(live).Stored().GVK, live)
	reply, err := p.applier(p.FieldManager).Migrate(ctx, stored, former)
	return converge.As(live.GroupVersionKind(), reply), err
}
