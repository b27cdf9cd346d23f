"""Grouping the neighbours of each centre, as PointNet++'s set abstraction does."""

from __future__ import annotations

from mindspore import Tensor

from ms_ops._mindspore.precision import GeometryCell
from ms_ops.arguments import plain_each
from ms_ops.nn._base import as_type, blaming, check_cloud, real_type
from ms_ops.nn._layout import join_channels, transposed
from ms_ops.nn._offsets import grouped_points, offsets_and_features
from ms_ops.nn._picks import pad_at_random
from ms_ops.ops.ball_query import ball_query
from ms_ops.ops.group_points import group_points
from ms_ops.ops.knn import knn
from ms_ops.specs import SPECS
from ms_ops.specs import _arguments as check


class QueryAndGroup(GeometryCell):
    """Finds each centre's neighbours, and gathers their offsets from it and their features.

    Called with `points_xyz[B, N, 3]`, `center_xyz[B, M, 3]` and, optionally, `features[B, C, N]`,
    it gives `[B, 3 + C, M, K]`, offsets first. Offsets are computed in at least float32, and the
    result is that wide unless points and features share a type. Gradients go to all three inputs.
    Short and empty balls are padded as in `ball_query`, so an empty one holds point 0.

    Args:
        max_radius: The ball's radius, or None to take the nearest points with `knn`.
        sample_num: K, the number of neighbours.
        min_radius: Points nearer than this are left out, unless they are at the centre.
        use_xyz: False leaves the offsets out, and needs features.
        return_grouped_xyz: Also return the neighbours' own coordinates, `[B, 3, M, K]`.
        normalize_xyz: Divide the offsets by `max_radius`.
        uniform_sample: List the distinct neighbours in index order, and pad with random ones among
            them rather than with the first.
        return_unique_cnt: Also return the number of distinct neighbours, float32 `[B, M]`. It
            needs `uniform_sample`.
        return_grouped_idx: Also return the neighbours' indices, int32 `[B, M, K]`.

    With any of the three extras the result is a tuple, in the order above.

    >>> from mindspore import Tensor
    >>> from ms_ops import QueryAndGroup
    >>> points, centers = Tensor([[[9.0, 0, 0], [1, 0, 0], [2.5, 0, 0]]]), Tensor([[[2.0, 0, 0]]])
    >>> grouped = QueryAndGroup(1.5, 3)(points, centers, Tensor([[[10.0, 20, 30]]]))
    >>> grouped.asnumpy()[0, :, 0].tolist()
    [[-1.0, 0.5, -1.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [20.0, 30.0, 20.0]]
    """

    def __init__(
        self,
        max_radius: float | None,
        sample_num: int,
        min_radius: float = 0.0,
        use_xyz: bool = True,
        return_grouped_xyz: bool = False,
        normalize_xyz: bool = False,
        uniform_sample: bool = False,
        return_unique_cnt: bool = False,
        return_grouped_idx: bool = False,
    ) -> None:
        super().__init__()
        settings = plain_each(
            "QueryAndGroup", min_radius=min_radius, max_radius=max_radius, sample_num=sample_num
        )
        self.min_radius, self.max_radius, self.sample_num = settings
        with blaming(self):
            check.integer("sample_num", self.sample_num, 1)
            self.use_xyz = bool(check.flag("use_xyz", use_xyz))
            self.return_grouped_xyz = bool(check.flag("return_grouped_xyz", return_grouped_xyz))
            self.normalize_xyz = bool(check.flag("normalize_xyz", normalize_xyz))
            self.uniform_sample = bool(check.flag("uniform_sample", uniform_sample))
            self.return_unique_cnt = bool(check.flag("return_unique_cnt", return_unique_cnt))
            self.return_grouped_idx = bool(check.flag("return_grouped_idx", return_grouped_idx))
            if max_radius is not None:
                SPECS["ball_query"].describe((3, 3), *settings)
            elif normalize_xyz:
                raise ValueError("normalize_xyz needs a max_radius to divide by")
            if return_unique_cnt and not uniform_sample:
                raise ValueError("return_unique_cnt needs uniform_sample=True")

    def construct(
        self, points_xyz: Tensor, center_xyz: Tensor, features: Tensor | None = None
    ) -> Tensor | tuple[Tensor, ...]:
        check_cloud("QueryAndGroup", "points_xyz", points_xyz, features)
        if features is None and not self.use_xyz:
            raise ValueError("QueryAndGroup: with use_xyz=False there must be features to group")
        indices = self._neighbors(points_xyz, center_xyz)
        counts = None
        if self.uniform_sample:
            indices, counts = pad_at_random(indices, self.sample_num)

        if self.use_xyz:
            divisor = self.max_radius if self.normalize_xyz else 1.0
            grouped = offsets_and_features(points_xyz, center_xyz, indices, features, divisor)
        else:
            grouped = group_points(features, indices)

        results: tuple[Tensor, ...] = (grouped,)
        if self.return_grouped_xyz:
            results += (grouped_points(points_xyz, indices),)
        if self.return_unique_cnt:
            results += (counts,)
        if self.return_grouped_idx:
            results += (indices,)
        return results if len(results) > 1 else grouped

    def _neighbors(self, points_xyz: Tensor, center_xyz: Tensor) -> Tensor:
        if self.max_radius is None:
            return transposed(knn(self.sample_num, points_xyz, center_xyz))
        return ball_query(self.min_radius, self.max_radius, self.sample_num, points_xyz, center_xyz)


class GroupAll(GeometryCell):
    """Makes one group of all the points.

    Called with `xyz[B, N, 3]`, `new_xyz`, which is ignored, and optionally `features[B, C, N]`, it
    gives `[B, 3 + C, 1, N]`, coordinates first. `use_xyz=False` leaves them out where there are
    features. Inputs of different types are joined in at least float32.

    >>> from mindspore import Tensor
    >>> from ms_ops import GroupAll
    >>> GroupAll()(Tensor([[[1.0, 2, 3]]]), None, Tensor([[[4.0]]])).asnumpy().tolist()
    [[[[1.0]], [[2.0]], [[3.0]], [[4.0]]]]
    """

    def __init__(self, use_xyz: bool = True) -> None:
        super().__init__()
        with blaming(self):
            self.use_xyz = bool(check.flag("use_xyz", use_xyz))

    def construct(
        self, xyz: Tensor, new_xyz: Tensor | None, features: Tensor | None = None
    ) -> Tensor:
        check_cloud("GroupAll", "xyz", xyz, features)
        if features is not None and not self.use_xyz:
            return features.unsqueeze(2)
        grouped = transposed(as_type(xyz, real_type(xyz, xyz)))
        if features is not None:
            grouped = join_channels(grouped, features)
        grouped = grouped.unsqueeze(2)
        if features is None or features.dtype == xyz.dtype:
            grouped = as_type(grouped, xyz.dtype)
        return grouped
