"""Clustering and small networks."""

import numpy as np

from everyday_kernels import FIXED, ROLLED, SAME, WHOLE, kernel, labels, noise, zeros


def softmax(z):
    z = z - z.max(axis=-1, keepdims=True)
    np.exp(z, out=z)
    z /= z.sum(axis=-1, keepdims=True)
    return z


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


@kernel(SAME, lambda n: (noise(40, 2), 3, 5))
def k_means(points, k, steps):
    centres = points[:k].copy()
    for _ in range(steps):
        nearest = np.argmin(((points[:, None] - centres) ** 2).sum(axis=2), axis=1)
        for j in range(k):
            if np.any(nearest == j):
                centres[j] = points[nearest == j].mean(axis=0)
    return centres, nearest


@kernel(WHOLE, lambda n: (noise(n, 5),))
def correlation_matrix(data):
    deviation = np.std(data, axis=0)
    deviation[deviation <= 0.1] = 1.0
    data -= np.mean(data, axis=0)
    data /= np.sqrt(len(data)) * deviation
    result = np.eye(data.shape[1], dtype=data.dtype)
    for i in range(data.shape[1] - 1):
        result[i + 1 :, i] = result[i, i + 1 :] = data[:, i] @ data[:, i + 1 :]
    return result


@kernel(ROLLED, lambda n: (noise(20, 4), labels(20, 3), zeros(4, 3), zeros(3), n))
def softmax_regression(x, y, w, b, epochs, rate=0.5):
    rows = np.arange(len(x))
    losses = np.zeros(epochs)
    for epoch in range(epochs):
        p = softmax(x @ w + b)
        losses[epoch] = -np.log(p[rows, y]).mean()
        p[rows, y] -= 1
        p /= len(x)
        w -= rate * x.T @ p
        b -= rate * p.sum(axis=0)
    return losses


@kernel(FIXED, lambda n: ([noise(4, 6), noise(6), noise(6, 1), noise(1)], noise(16, 4), n))
def perceptron_with_a_list(parameters, x, epochs):
    target = x[:, :1] * x[:, 1:2]
    for _ in range(epochs):
        w1, b1, w2, b2 = parameters
        hidden = np.maximum(x @ w1 + b1, 0)
        error = (hidden @ w2 + b2 - target) / len(x)
        back = error @ w2.T
        back[hidden <= 0] = 0
        gradients = [x.T @ back, back.sum(0), hidden.T @ error, error.sum(0)]
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter -= 0.1 * gradient


@kernel(FIXED, lambda n: ({"w": noise(4), "b": noise(1)}, noise(24, 4), labels(24, 2), n))
def adam_with_dicts(parameters, x, y, steps, rate=0.05, beta1=0.9, beta2=0.999):
    m = {name: np.zeros_like(value) for name, value in parameters.items()}
    v = {name: np.zeros_like(value) for name, value in parameters.items()}
    for t in range(1, steps + 1):
        error = sigmoid(x @ parameters["w"] + parameters["b"]) - y
        gradients = {"w": x.T @ error / len(x), "b": error.mean(keepdims=True)}
        for name, gradient in gradients.items():
            m[name] = beta1 * m[name] + (1 - beta1) * gradient
            v[name] = beta2 * v[name] + (1 - beta2) * gradient**2
            step = m[name] / (1 - beta1**t) / (np.sqrt(v[name] / (1 - beta2**t)) + 1e-8)
            parameters[name] -= rate * step
    return parameters


class Layer:
    def __init__(self, inputs, outputs):
        self.w, self.b = noise(inputs, outputs), zeros(outputs)
        self.momentum = zeros(inputs, outputs)

    def forward(self, x):
        self.x, self.y = x, np.tanh(x @ self.w + self.b)
        return self.y

    def backward(self, gradient, rate):
        gradient = gradient * (1 - self.y**2)
        before = gradient @ self.w.T
        self.momentum = 0.9 * self.momentum + self.x.T @ gradient
        self.w -= rate * self.momentum
        self.b -= rate * gradient.sum(axis=0)
        return before


class Network:
    def __init__(self):
        self.layers = [Layer(3, 5), Layer(5, 2)]
        self.rate, self.losses = 0.05, []

    def train(self, x, y):
        for layer in self.layers:
            x = layer.forward(x)
        self.losses.append(np.mean((x - y) ** 2))
        gradient = (x - y) / len(x)
        for layer in reversed(self.layers):
            gradient = layer.backward(gradient, self.rate)
        self.rate *= 0.99


@kernel(WHOLE, lambda n: (Network(), noise(24, 3), noise(24, 2)))
def network_with_classes(network, x, y, batch=4):
    for start in range(0, len(x), batch):
        network.train(x[start : start + batch], y[start : start + batch])
    return network.losses[-1]


@kernel(ROLLED, lambda n: (noise(n, 2, 3), noise(3, 16), noise(4, 16), noise(16)))
def long_short_term_memory(inputs, wx, wh, bias):
    size = wh.shape[0]
    h, c = np.zeros((inputs.shape[1], size)), np.zeros((inputs.shape[1], size))
    outputs = np.zeros((len(inputs), *h.shape))
    for t, x in enumerate(inputs):
        gates = x @ wx + h @ wh + bias
        gates[:, : 3 * size] = sigmoid(gates[:, : 3 * size])
        i, f, o, g = (gates[:, k * size : (k + 1) * size] for k in range(4))
        c = f * c + i * np.tanh(g)
        h = o * np.tanh(c)
        outputs[t] = h
    return outputs, (h, c)


@kernel(WHOLE, lambda n: (noise(n, 3), noise(4, 3), noise(4, 4)))
def recurrent_cell_with_a_list(inputs, wx, wh):
    states = [np.zeros(len(wh))]
    for x in inputs:
        states.append(np.tanh(wx @ x + wh @ states[-1]))
    return np.stack(states[1:])


@kernel(WHOLE, lambda n: tuple(noise(3, n, 8, dtype="float32")), tolerance=1e-5)
def causal_attention(q, k, v):
    scores = q @ k.T
    scores /= q.shape[-1] ** 0.5
    position = np.arange(len(q))
    scores[position[:, None] < position] = -np.inf
    return softmax(scores) @ v
