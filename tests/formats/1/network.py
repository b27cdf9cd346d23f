"""The network whose parameters network.ckpt holds."""

from mindspore import nn

import ms_ops


class Network(nn.Cell):
    def __init__(self):
        super().__init__()
        self.embed = nn.Dense(3, 4)
        self.sample = ms_ops.PointsSampler([5], ["D-FPS"], [-1])
        self.group = ms_ops.QueryAndGroup(1.5, 3)
        self.group_all = ms_ops.GroupAll()
        self.pools = nn.CellList([ms_ops.RoIAwarePool3d(2), ms_ops.RoIPointPool3d(4)])
        self.score = nn.Dense(4, 2)

    def construct(self, points, boxes):
        features = self.embed(points)
        by_channel = features.swapaxes(1, 2)
        picks = self.sample(points, by_channel)
        centres = ms_ops.gather_points(points.swapaxes(1, 2), picks).swapaxes(1, 2)
        return (
            self.group(points, centres, by_channel),
            self.group_all(points, centres, by_channel),
            self.score(self.pools[0](boxes[0], points[0], features[0])),
            self.pools[1](points, features, boxes)[0],
        )
