package gitsync

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/source/git"
)

// leader starts a syncer for each configuration, and notifies it of changes. Syncers use no cache, so that no run uses
// an outdated configuration.
type leader struct {
	environment
	namespace, server string
	// client acts as the operator, and is used only for configurations and their ConfigMaps, Secrets and events.
	client   client.Client
	metadata metadata.Interface
	accounts *apply.Accounts
	mapper   meta.RESTMapper
	scheme   *runtime.Scheme
	limits   git.Limits
	proxy    git.ProxyFunc
	signer   feature.Signer
	clock    clock.Clock
	log      logr.Logger
	// dir holds the checkouts.
	dir string

	mutex   sync.Mutex
	syncers map[string]*syncer
	running sync.WaitGroup
}

// Lead adds the runnable that starts a syncer for each configuration.
func (s *Settings) Lead(_ context.Context, mgr manager.Manager, env feature.Env) (err error) {
	l := &leader{
		namespace: s.WatchedNamespace(env), server: mgr.GetConfig().Host, mapper: mgr.GetRESTMapper(),
		scheme: mgr.GetScheme(), log: mgr.GetLogger(),
		limits: git.Limits{Bytes: int64(s.MaxCheckoutMiB) << 20}, proxy: env.Proxy,
		syncers: map[string]*syncer{},
	}
	l.signer, l.clock = env.Signer, env.Clock
	var errs [4]error
	l.environment, errs[0] = readEnvironment(os.Getenv)
	l.client, errs[1] = ownClient(mgr)
	l.metadata, errs[2] = metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	l.accounts, errs[3] = apply.NewAccounts(mgr.GetConfig(), env.Clock)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	return mgr.Add(l)
}

// ownClient returns an uncached client that acts as the operator. Its timeout ends a request whose reply is lost.
func ownClient(mgr manager.Manager) (client.Client, error) {
	httpClient := *mgr.GetHTTPClient()
	httpClient.Timeout = 15 * time.Second
	c, err := client.New(mgr.GetConfig(), client.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: &httpClient,
	})
	return client.WithFieldOwner(c, "daytwo"), err
}

// Start implements manager.Runnable.
func (l *leader) Start(ctx context.Context) (err error) {
	// Listing first turns a missing permission into a failure of the feature, which shows in its status.
	statuses := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMapList"}}
	if err := l.client.List(ctx, statuses, client.InNamespace(l.namespace),
		client.MatchingLabels{gitsync.StatusLabel: "true"}); err != nil {
		return fmt.Errorf("%w; bind the role edit to the operator's account in namespace %s", err, l.namespace)
	}
	if l.dir, err = l.makeDir(); err != nil {
		return fmt.Errorf("making a directory for checkouts: %w", err)
	}
	l.log.Info("Following configurations", "namespace", l.namespace, "checkouts", l.dir)
	defer func() {
		l.running.Wait()
		resetMetrics()
		err = errors.Join(err, os.RemoveAll(l.dir))
	}()

	// A configuration that was deleted while no operator ran is known only by its status.
	for _, status := range statuses.Items {
		if name, ok := strings.CutSuffix(status.Name, gitsync.StatusName("")); ok {
			l.enqueue(ctx, name)
		}
	}
	l.running.Go(func() { l.follow(ctx, labels.Set{gitsync.ConfigLabel: "true"}, "") })
	l.follow(ctx, labels.Set{gitsync.RoleLabel: gitsync.RoleTrigger}, "-"+gitsync.RoleTrigger)
	return nil
}

// makeDir creates the directory for checkouts, and removes any left by a killed operator of this cluster and namespace.
func (l *leader) makeDir() (string, error) {
	prefix := fmt.Sprintf("daytwo-gitsync-%08x-", crc32.ChecksumIEEE([]byte(l.server+" "+l.namespace)))
	stale, _ := filepath.Glob(filepath.Join(os.TempDir(), prefix+"*"))
	for _, dir := range stale {
		_ = os.RemoveAll(dir)
	}
	return os.MkdirTemp("", prefix)
}

// follow watches the ConfigMaps with these labels. A change notifies the syncer of the same name, less the suffix.
func (l *leader) follow(ctx context.Context, with labels.Set, suffix string) {
	informer := metadatainformer.NewFilteredMetadataInformer(l.metadata,
		corev1.SchemeGroupVersion.WithResource("configmaps"),
		l.namespace, 0, nil, func(o *metav1.ListOptions) { o.LabelSelector = with.String() }).Informer()
	enqueue := func(object any) {
		if key, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
			l.enqueue(ctx, strings.TrimSuffix(key.Name, suffix))
		}
	}
	// This fails only for an informer that has stopped.
	_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, DeleteFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) },
	})
	informer.RunWithContext(ctx)
}

func (l *leader) enqueue(ctx context.Context, name string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	s := l.syncers[name]
	if s == nil {
		s = newSyncer(l, name)
		l.syncers[name] = s
		l.running.Go(func() { s.work(ctx) })
	}
	s.notifiedAt = l.clock.Now()
	notify(s.notified)
}

// retire removes a syncer and returns true, unless the syncer has a pending notification.
func (l *leader) retire(s *syncer) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(s.notified) > 0 {
		return false
	}
	delete(l.syncers, s.name)
	return true
}

func (l *leader) lastNotified(s *syncer) time.Time {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return s.notifiedAt
}

// notify signals without blocking: signals that are not yet received are merged into one.
func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
