# From the project's folder: docker build -f deploy/Dockerfile -t streamnb .
# The full image has a C compiler, which the slim one then does without.
FROM python:3.15 AS build
COPY . /source
RUN python -m venv /opt/streamnb \
    && /opt/streamnb/bin/pip install --no-cache-dir "/source[report]"

FROM python:3.15-slim
COPY --from=build /opt/streamnb /opt/streamnb
RUN useradd --uid 10001 --user-group --no-create-home streamnb \
    && install -d -o streamnb -g streamnb -m 750 /var/lib/streamnb
ENV PATH=/opt/streamnb/bin:$PATH OPENBLAS_NUM_THREADS=1
USER 10001:10001
VOLUME /var/lib/streamnb
HEALTHCHECK CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8377); c.request('GET', '/-/healthy'); assert c.getresponse().status == 200"]
ENTRYPOINT ["streamnb"]
CMD ["run", "/etc/streamnb/config.yaml"]
