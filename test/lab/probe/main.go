// Probe is the program of the lab's pods. With no argument it only waits, as a pod's sandbox does.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	switch strings.Join(os.Args[1:min(2, len(os.Args))], "") {
	case "get":
		if err := get(ctx, os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	case "serve":
		host, _ := os.Hostname()
		http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, host, "sees", r.RemoteAddr) })
		http.HandleFunc("/admit", refuse)
		go func() { log.Fatal(http.ListenAndServe(":8080", nil)) }()
		go func() { log.Print(http.ListenAndServeTLS(":8443", "/tls/tls.crt", "/tls/tls.key", nil)) }()
		fmt.Println("serving on", host)
	}
	<-ctx.Done()
}

// get speaks as the pod's ServiceAccount where the address is https.
func get(ctx context.Context, address string) error {
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	ca, _ := os.ReadFile(account + "ca.crt")
	token, _ := os.ReadFile(account + "token")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	if request.URL.Scheme == "https" {
		request.Header.Set("Authorization", "Bearer "+string(token))
	}
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(os.Stdout, response.Body); response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return err
}

// refuse is an admission webhook.
func refuse(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if json.NewDecoder(r.Body).Decode(&review) == nil && review.Request != nil {
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Result: &metav1.Status{Message: "the webhook in the pod says no"},
		}
	}
	_ = json.NewEncoder(w).Encode(review)
}
