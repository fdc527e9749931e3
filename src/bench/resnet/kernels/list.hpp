// KERNEL(name, its argument, the function that it calls) for each training kernel, with T as the
// type of the values. Each is built as NAME_fp16 and NAME_fp32.
#pragma once

#define GPUWHY_TRAINING_KERNELS(KERNEL)                                         \
  KERNEL(sum_channels, Layer, sum_channels<T>)                                  \
  KERNEL(normalise, Layer, normalise<T, Join::none>)                            \
  KERNEL(normalise_and_sum, Layer, normalise<T, Join::none, true>)              \
  KERNEL(normalise_identity, Layer, normalise<T, Join::identity>)               \
  KERNEL(normalise_projection, Layer, normalise<T, Join::projection>)           \
  KERNEL(sum_gradients, Layer, sum_gradients<T, Join::none>)                    \
  KERNEL(sum_gradients_identity, Layer, sum_gradients<T, Join::identity>)       \
  KERNEL(sum_gradients_projection, Layer, sum_gradients<T, Join::projection>)   \
  KERNEL(normalise_back, Layer, normalise_back<T, Join::none>)                  \
  KERNEL(normalise_back_identity, Layer, normalise_back<T, Join::identity>)     \
  KERNEL(normalise_back_projection, Layer, normalise_back<T, Join::projection>) \
  KERNEL(fold, Fold, fold<T>)                                                   \
  KERNEL(fold_back, Fold, fold_back<T>)                                         \
  KERNEL(relu_back, Layer, relu_back<T>)                                        \
  KERNEL(subsample, Subsample, subsample<T>)                                    \
  KERNEL(subsample_back, Subsample, subsample_back<T>)                          \
  KERNEL(add_slices, Slices, add_slices<T>)                                     \
  KERNEL(normalise_and_pool, Pool, normalise_and_pool<T>)                       \
  KERNEL(pool_back, Pool, pool_back<T>)                                         \
  KERNEL(average, Average, average<T>)                                          \
  KERNEL(average_back, Average, average_back<T>)                                \
  KERNEL(softmax_loss, Loss, softmax_loss<T>)                                   \
  KERNEL(draw, Draw, draw<T>)                                                   \
  KERNEL(round_filters, Rounding, round_filters<T>)                             \
  KERNEL(update, Update, update<T>)
