// Package admission serves Admissions and ClusterAdmissions, and maintains the two webhook configurations that route
// requests to them.
package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

const (
	namespacedPath = "/dynamic/"
	clusterPath    = "/dynamic-cluster/"
	// maxResult is the size of the largest object that the API server accepts.
	maxResult = 3 << 20
)

var requests = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: "espejote_admission_requests_total", Help: "Admission requests, by the status code of the answer.",
}, []string{"admission", "namespace", "code"})

func init() { metrics.Registry.MustRegister(requests) }

// handler answers admission requests. It has a separate Jsonnet pool, so that no request waits for a render.
type handler struct {
	cached, live client.Reader
	libraries    *managedresource.LibraryStore
	pool         *jsonnet.Pool
	log          logr.Logger
}

type targetKey struct{}

// Serve registers the webhook paths.
func Serve(
	ctx context.Context, mgr manager.Manager, register func(string, http.Handler), libraryNamespace string,
	limits jsonnet.Limits,
) error {
	for _, kind := range []client.Object{&v1alpha1.Admission{}, &v1alpha1.ClusterAdmission{}} {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return err
		}
	}
	libraries, err := managedresource.FollowLibraries(ctx, mgr.GetCache(), libraryNamespace,
		func(types.NamespacedName) {})
	if err != nil {
		return err
	}
	h := &handler{
		cached: mgr.GetCache(), live: mgr.GetAPIReader(), libraries: libraries, pool: jsonnet.NewPool(limits),
		log: mgr.GetLogger(),
	}
	context.AfterFunc(ctx, h.pool.Close)
	webhook := &admission.Webhook{Handler: h,
		WithContextFunc: func(ctx context.Context, r *http.Request) context.Context {
			return context.WithValue(ctx, targetKey{}, targetOf(r.URL.Path))
		}}
	register(namespacedPath, webhook)
	register(clusterPath, webhook)
	return nil
}

// targetOf returns the admission that a URL path names. The namespace is empty for a ClusterAdmission, and the name is
// empty for an invalid path.
func targetOf(path string) types.NamespacedName {
	if name, ok := strings.CutPrefix(path, clusterPath); ok && !strings.Contains(name, "/") {
		return types.NamespacedName{Name: name}
	}
	if parts := strings.Split(strings.TrimPrefix(path, namespacedPath), "/"); len(parts) == 2 && parts[0] != "" {
		return types.NamespacedName{Namespace: parts[0], Name: parts[1]}
	}
	return types.NamespacedName{}
}

// Handle implements admission.Handler.
func (h *handler) Handle(ctx context.Context, req admission.Request) admission.Response {
	target, _ := ctx.Value(targetKey{}).(types.NamespacedName)
	template, err := templateOf(ctx, h.cached, target)
	if apierrors.IsNotFound(err) {
		// The leader may have published a new admission that this replica's cache lacks.
		template, err = templateOf(ctx, h.live, target)
	}
	if target.Name == "" || apierrors.IsNotFound(err) {
		return admission.Allowed("there is no such admission")
	}
	var response admission.Response
	if err == nil {
		response, err = h.answer(ctx, target, template, req)
	}
	if err != nil {
		h.log.Info("Admission failed", "admission", target.Name, "namespace", target.Namespace, "message", err.Error())
		response = admission.Errored(http.StatusInternalServerError, err)
	}
	requests.WithLabelValues(target.Name, target.Namespace, strconv.Itoa(int(response.Result.Code))).Inc()
	return response
}

func templateOf(ctx context.Context, reader client.Reader, target types.NamespacedName) (string, error) {
	if target.Namespace == "" {
		var found v1alpha1.ClusterAdmission
		err := reader.Get(ctx, target, &found)
		return found.Spec.Template, err
	}
	var found v1alpha1.Admission
	err := reader.Get(ctx, target, &found)
	return found.Spec.Template, err
}

// answer runs the admission's template on a request. Secrets are masked in the error.
func (h *handler) answer(
	ctx context.Context, target types.NamespacedName, template string, req admission.Request,
) (admission.Response, error) {
	if !toolscache.WaitForCacheSync(ctx.Done(), h.libraries.HasSynced) {
		return admission.Response{}, errors.New("the libraries have not been read yet")
	}
	job := jsonnet.Request{Template: template, Libraries: h.libraries.View(target.Namespace), Tenant: target.Namespace}
	if target.Namespace == "" { // a ClusterAdmission gets every tenant's requests
		job.Tenant = target.Name + "/" + req.Namespace
	}
	response, trace, err := evaluate(ctx, h.pool, job, req.AdmissionRequest)
	if trace != "" {
		h.log.Info("Trace", "admission", target.Name, "namespace", target.Namespace, "output", trace)
	}
	return response, err
}

// evaluate runs a template on a request. The trace and the error are masked.
func evaluate(ctx context.Context, pool *jsonnet.Pool, job jsonnet.Request, request admissionv1.AdmissionRequest) (
	response admission.Response, trace string, err error,
) {
	if strings.TrimSpace(job.Template) == "" {
		return response, "", &jsonnet.Error{Text: "spec.template is empty; it must return {allowed, message, patches}"}
	}
	if job.Admission, err = json.Marshal(request); err != nil {
		return response, "", err
	}
	result, err := pool.Evaluate(ctx, job)
	if err == nil {
		response, err = responseOf(result.JSON)
	}
	if err == nil && result.Trace == "" {
		return response, "", nil
	}
	var secrets mask.Secrets
	secrets.AddJSON(job.Admission)
	return response, secrets.Mask(result.Trace), secrets.MaskError(err)
}

// responseOf turns a template's result into the webhook's answer.
func responseOf(result []byte) (admission.Response, error) {
	var verdict struct {
		Allowed bool   `json:"allowed"`
		Message string `json:"message"`
		Patches []struct {
			Op    string          `json:"op"`
			Path  string          `json:"path"`
			Value json.RawMessage `json:"value"`
		} `json:"patches"`
	}
	if len(result) > maxResult {
		return admission.Response{}, &jsonnet.Error{
			Text: fmt.Sprintf("the result is over the limit of %d MiB", maxResult>>20),
		}
	}
	if err := json.Unmarshal(result, &verdict); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			err = fmt.Errorf("%s is of type %s", wrong.Field, wrong.Value)
		} else {
			err = errors.New("it is not an object")
		}
		return admission.Response{}, &jsonnet.Error{
			Text: "the result must be {allowed, message, patches}, but " + err.Error(),
		}
	}
	response := admission.ValidationResponse(verdict.Allowed, verdict.Message)
	for _, patch := range verdict.Patches {
		operation := jsonpatch.Operation{Operation: patch.Op, Path: patch.Path}
		if len(patch.Value) > 0 && string(patch.Value) != "null" {
			operation.Value = patch.Value
		}
		response.Patches = append(response.Patches, operation)
	}
	return response, nil
}
