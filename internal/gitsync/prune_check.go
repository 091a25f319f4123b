package gitsync

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// previewRemovals adds to daytwo sync --check the objects that the configurations of these files have yet to prune.
func (p *pathRun) previewRemovals(ctx context.Context, path string) error {
	p.leftovers = inventory{}
	configs, err := p.configurations(ctx)
	for i := 0; i < len(configs) && err == nil; i++ {
		err = p.previewRemovalsOf(ctx, &configs[i], Files{Path: path}.cleanPath())
	}
	if apierrors.IsForbidden(err) {
		p.warnings = append(p.warnings, fmt.Sprintf("objects that have left the files are not looked for: %v", err))
		return nil
	}
	return err
}

// configurations returns the configurations named by the items' field managers, or all if there are no items.
func (p *pathRun) configurations(ctx context.Context) ([]corev1.ConfigMap, error) {
	var configs corev1.ConfigMapList
	if len(p.items) == 0 {
		err := p.Client.List(ctx, &configs, client.MatchingLabels{ConfigLabel: "true"})
		return configs.Items, err
	}
	managers := sets.New(p.FieldManager)
	for _, it := range p.items {
		managers.Insert(it.manager)
	}
	for _, manager := range sets.List(managers) {
		key, named := strings.CutPrefix(manager, SharedManager+":")
		if namespace, name, _ := strings.Cut(key, "/"); named && name != "" {
			var config corev1.ConfigMap
			if err := p.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name},
				&config); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			configs.Items = append(configs.Items, config)
		}
	}
	return configs.Items, nil
}

func (p *pathRun) previewRemovalsOf(ctx context.Context, config *corev1.ConfigMap, path string) error {
	files, _ := parseFiles(config.Data) // A mistake in another key is for its status to report.
	samePath := files.cleanPath() == path
	if config.Labels[ConfigLabel] != "true" || !files.Prune || len(p.items) == 0 && !samePath {
		return nil
	}
	store := NewStore(p.Client, config)
	gone, err := store.loadInventory(ctx)
	if err != nil {
		return err
	}
	for _, it := range p.items {
		delete(gone, it.ref.ID())
	}
	if !samePath || len(p.items) == 0 {
		// The checked files may be a subset of the configuration's, or unrelated. So a missing object counts only if
		// the configuration's open hold lists its removal too.
		hold, err := store.OpenHold(ctx)
		if err != nil || hold == nil {
			return err
		}
		maps.DeleteFunc(gone, func(id object.ID, _ types.UID) bool {
			_, held := slices.BinarySearch(hold.Removals, id.String())
			return !held
		})
	}
	if len(gone) == 0 {
		return nil
	}
	elsewhere, err := store.otherInventories(ctx)
	if err != nil {
		return err
	}
	return p.decideRemovals(ctx, gone, elsewhere, ManagerOf(config.Namespace, config.Name))
}
